use crate::check;

#[test]
fn sequences_are_changed() {
    check(
        "",
        &[
            (
                "var q: queue<int>; q.push_back(1); q.push_front(seven); q.push(2); [q.pop_front(), q.pop(), q.len()]",
                "[7,2,1]",
            ),
            ("var q: queue<int>; [q.pop_front(), q.front(), q.back()]", "[null,null,null]"),
            ("var xs = numbers; xs.insert(1, 9); xs.remove(0); xs[2] += 5; xs", "[9,1,7]"),
            ("var xs = numbers; xs.extend(xs); xs.sort(); xs.reverse(); xs", "[3,3,2,2,1,1]"),
            ("var q: queue<int> = numbers; q.sort_by(. % 2); q", "[2,3,1]"),
            ("var xs = numbers; xs.clear(); [xs, numbers]", "[[],[3,1,2]]"),
            ("var xs = numbers; xs[seven] = 1; xs", "fault: the list has no element at that position"),
        ],
    );
}

#[test]
fn tables_are_changed_and_kept_in_order() {
    check(
        "",
        &[
            (
                "var s: set<int> = numbers; [s.insert(2), s.insert(seven), s.remove(1), s.remove(1), 7 in s]",
                "[false,true,true,false,true]",
            ),
            ("let s: set<int> = numbers; [s.first(), s.last(), s.key_after(1), s.key_before(1)]", "[1,3,2,null]"),
            (
                "var m: map<text, int>; m[word] += 2; m[\"a\"] = 1; m[word] *= 3; { k: m.keys(), v: m.values() }",
                r#"{"k":["a","tappet"],"v":[1,6]}"#,
            ),
            (
                "var m: map<int, { xs: list<int> }>; m[seven].xs.push(1); m[7].xs.push(2); [m[7].xs, m[8].xs]",
                "[[1,2],null]",
            ),
            ("var m: map<int?, int>; m[none] = 1; m[three] = 2; [m[null], m[3], m.remove(none), m.len()]", "[1,2,1,1]"),
            (
                "var m: map<int, int?>; m[1] = none; m[5] = none; [1 in m, 5 in m, 3 in m, 0 in m, 6 in m]",
                "[true,true,false,false,false]",
            ),
            (
                "var m: map<int, int>; m[2] = 3; m[1] = 4; var sum = 0; for k, v in m { sum = sum * 100 + k * 10 + v }; sum",
                "1423",
            ),
        ],
    );
}

#[test]
fn values_are_copied_and_worked_out_from_the_left() {
    let functions = "
        fn next(var n: int) -> int { n += 1; n }
        fn grow(var xs: list<int>, old: list<int>) -> int { xs.push(0); old.len() }
        fn twice(xs: list<int?>) -> int? { xs[0] + xs[0] + xs.len() }
        fn pair(a: int, b: int = 10) { [a, b] }";
    check(
        functions,
        &[
            ("var n = zero; [n, next(n), n, next(n)]", "[0,1,1,2]"),
            ("var n = zero; let r: { b: int, a: int } = { a: next(n), b: next(n) }; r", r#"{"b":2,"a":1}"#),
            ("var n = zero; let r = { a: next(n), a: next(n) }; [r.a, n]", "[2,2]"),
            ("var n = zero; let sum = none + next(n); [sum, n]", "[null,1]"),
            ("var xs = numbers; xs.len() + xs.pop()", "5"),
            ("var n = zero; var m: map<int, int>; m[next(n)] += 5; [n, m[1]]", "[1,5]"),
            ("var n = zero; pair(n, next(n))", "[0,1]"),
            ("var n = zero; pair(b: next(n), a: next(n))", "[2,1]"),
            ("var xs = numbers; [grow(xs, xs), xs.len()]", "[3,4]"),
            ("var m: map<int, list<int>>; m[1] = numbers; let old = m[1]; m[1].clear(); old", "[3,1,2]"),
            ("var xs = numbers; for x in xs { xs.push(x) }; xs", "[3,1,2,3,1,2]"),
            ("var m: map<int, list<int?>>; m[1].push(three); twice(m[1] ?? [])", "7"),
            ("[pair(seven), pair(b: 1, a: 2), seven.pair(1), seven | pair()]", "[[7,10],[2,1],[7,1],[7,10]]"),
        ],
    );
}

#[test]
fn control_leaves_where_it_is_told() {
    let functions = "
        fn find(xs: list<int>, wanted: int) -> int? {
          for i in range(xs.len()) { if xs[i] == wanted { return i } }
          null
        }
        fn sign(n: int) -> int { if n < 0 { return -1 } else if n > 0 { return 1 } else { return 0 } }
        fn plain(n: int) -> float { let m = n + 1; return m }
        fn bump(var n: int) { if n > 0 { return }; n += 1 }
        fn or_fail(n: int?) -> int { n ?? fail(\"no number\") }";
    let chain = (0..40).map(|n| format!("if seven == {n} {{ {} }} else ", n * 2)).collect::<String>() + "{ -1 }";
    check(
        functions,
        &[
            ("[find(numbers, 2), find(numbers, 9), sign(seven), sign(-seven), sign(zero)]", "[2,null,1,-1,0]"),
            ("plain(seven)", "8.0"),
            ("var n = zero; bump(n); bump(n); n", "1"),
            ("var sum = 0; for i in range(seven) { if i == 1 { continue }; if i == 4 { break }; sum += i }; sum", "5"),
            ("var sum = 0; for x in (if no { numbers } else { null }) { sum += x }; sum", "0"),
            (&chain, "14"),
            ("or_fail(three)", "3"),
            ("or_fail(none)", "fault: no number"),
            (
                "var n = 0; for i in range(seven * 1000000000) { n += 1 }; n",
                "fault: a range has at most 268435456 numbers",
            ),
        ],
    );
}
