//! A whole JSON value, for what is off the fast path. Members keep their order, and numbers their digits.

use super::{Path, Scanner, Syntax, Token};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Tree {
    #[default]
    Null,
    Bool(bool),
    Number(Vec<u8>),
    Text(Vec<u8>),
    Array(Vec<Tree>),
    Object(Vec<(String, Tree)>),
}

impl Tree {
    pub fn read(scanner: &mut Scanner<'_>) -> Result<Tree, Syntax> {
        let mut tree = Tree::Null;
        tree.fill(scanner).map(|()| tree)
    }

    /// Becomes the value that starts here. After an error it is as much of it as came before.
    pub fn fill(&mut self, scanner: &mut Scanner<'_>) -> Result<(), Syntax> {
        *self = match scanner.peek() {
            b'"' => Tree::Text(scanner.string(&mut Vec::new())?.to_vec()),
            b'[' => Tree::Array(Vec::new()),
            b'{' => Tree::Object(Vec::new()),
            _ => match scanner.bare()? {
                Token::Bool(truth) => Tree::Bool(truth),
                Token::Number(digits) => Tree::Number(digits.to_vec()),
                Token::Null | Token::Text(_) => Tree::Null,
            },
        };
        match self {
            Tree::Array(items) => {
                scanner.enter()?;
                while scanner.next_element(items.is_empty())? {
                    items.push_mut(Tree::Null).fill(scanner)?;
                }
            }
            Tree::Object(members) => {
                scanner.enter()?;
                while scanner.next_member(members.is_empty())? {
                    let name = String::from_utf8_lossy(scanner.string(&mut Vec::new())?).into_owned();
                    scanner.colon()?;
                    members.push_mut((name, Tree::Null)).1.fill(scanner)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn token(&self) -> Option<Token<'_>> {
        match self {
            Tree::Null => Some(Token::Null),
            Tree::Bool(truth) => Some(Token::Bool(*truth)),
            Tree::Number(digits) => Some(Token::Number(digits)),
            Tree::Text(text) => Some(Token::Text(text)),
            Tree::Array(_) | Tree::Object(_) => None,
        }
    }

    /// An object's members. Other values have none.
    pub fn members(&self) -> &[(String, Tree)] {
        match self {
            Tree::Object(members) => members,
            _ => &[],
        }
    }

    pub fn get(&self, step: &str) -> Option<&Tree> {
        match self {
            Tree::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => self.members().iter().find(|(name, _)| name == step).map(|(_, value)| value),
        }
    }

    pub fn at(&self, steps: &[String]) -> Option<&Tree> {
        steps.iter().try_fold(self, |tree, step| tree.get(step))
    }

    /// An array's elements. Other values have none.
    pub fn items(&self) -> &[Tree] {
        match self {
            Tree::Array(items) => items,
            _ => &[],
        }
    }

    /// The arrays that are reached through objects alone, outermost first.
    ///
    /// They come without their paths, which together could be thousands of times as long as the text.
    pub fn arrays(&self) -> Vec<&Tree> {
        let mut found = Vec::new();
        let mut open = std::collections::VecDeque::from([self]);
        while let Some(tree) = open.pop_front() {
            for (_, value) in tree.members() {
                match value {
                    Tree::Array(_) => found.push(value),
                    Tree::Object(_) => open.push_back(value),
                    _ => {}
                }
            }
        }
        found
    }

    /// The way through objects to this very `part`.
    pub fn path_to(&self, part: &Tree) -> Option<Path> {
        if std::ptr::eq(self, part) {
            return Some(Path::default());
        }
        self.members().iter().find_map(|(name, value)| {
            let mut path = value.path_to(part)?;
            path.0.insert(0, name.clone());
            Some(path)
        })
    }
}
