//! A Merkle tree, so that one signature covers many statements and each can still be shown alone.

use serde::{Deserialize, Serialize};

use crate::wire::Digest;

pub(crate) const DEPTH_MAX: usize = 10;
pub(crate) const LEAVES_MAX: usize = 1 << DEPTH_MAX;

/// A sibling on the way from a leaf to the root.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Sibling {
    Left(Digest),
    Right(Digest),
}

/// Its levels, leaves first. The last node of an odd level moves up unchanged.
#[derive(Debug)]
pub(crate) struct Tree(Vec<Vec<Digest>>);

/// Leaves are hashed with another first byte, so a node cannot pass for one.
fn join(left: &Digest, right: &Digest) -> Digest {
    let mut input = [b'n'; 65];
    input[1..33].copy_from_slice(&left.0);
    input[33..].copy_from_slice(&right.0);
    Digest::of(&input)
}

impl Tree {
    pub fn new(leaves: Vec<Digest>) -> Tree {
        assert!((1..=LEAVES_MAX).contains(&leaves.len()));
        let mut levels = vec![leaves];
        while let Some(level) = levels.last().filter(|level| level.len() > 1) {
            let above = level.chunks(2).map(|pair| pair.get(1).map_or(pair[0], |right| join(&pair[0], right)));
            levels.push(above.collect());
        }
        Tree(levels)
    }

    pub fn root(&self) -> Digest {
        self.0[self.0.len() - 1][0]
    }

    pub fn path(&self, leaf: usize) -> Vec<Sibling> {
        let siblings = self.0.iter().enumerate().filter_map(|(depth, level)| {
            let at = leaf >> depth;
            level.get(at ^ 1).map(|digest| if at & 1 == 1 { Sibling::Left(*digest) } else { Sibling::Right(*digest) })
        });
        siblings.collect()
    }
}

pub(crate) fn climb(leaf: Digest, path: &[Sibling]) -> Digest {
    path.iter().fold(leaf, |below, sibling| match sibling {
        Sibling::Left(left) => join(left, &below),
        Sibling::Right(right) => join(&below, right),
    })
}

#[test]
fn a_path_leads_to_the_root_from_its_own_leaf_only() {
    for count in 1..20u8 {
        let leaves: Vec<Digest> = (0..count).map(|leaf| Digest::of(&[leaf])).collect();
        let tree = Tree::new(leaves.clone());
        for at in 0..leaves.len() {
            for (other, leaf) in leaves.iter().enumerate() {
                assert_eq!(climb(*leaf, &tree.path(at)) == tree.root(), other == at);
            }
        }
    }
}
