//! Which cells a cell needs, and that those give its kept value again in a clean kernel.

use jobs::cells_needed;

use crate::lab::Lab;
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![a_cell_tells_what_it_used, the_needed_cells_give_the_same_value];

async fn a_cell_tells_what_it_used() {
    let lab = Lab::new().await;
    lab.put("data.csv", "x\n1\n").await.unwrap();
    lab.complete("import pandas as pd\nlimit, unused, rows = 0, 1, []").await;
    let code = "frame = pd.read_csv('inputs/data.csv')\nrows.append(len(frame.query('x > @limit')))\n\
                frame.to_csv('outputs/a.csv')";
    let uses = lab.complete(code).await.uses;
    let sets = [&uses.reads, &uses.binds, &uses.changes, &uses.files_read, &uses.files_written];
    let sets = sets.map(|set| set.iter().cloned().collect::<Vec<_>>().join(" "));
    assert_eq!(sets, ["limit pd rows", "frame", "rows", "inputs/data.csv", "outputs/a.csv"]);
    assert!(!uses.needs_all && !uses.affects_all);
}

/// Stories that have nothing to do with one another. A cell that starts with `#` is one that the last does not need.
const STORIES: &[&[&str]] = &[
    &["#\na = 1", "a = 2", "#\nb = a + 1", "keep('v', a * 3)"],
    &["a = [1]", "b = a", "c = {'held': a}", "#\na = 0", "b.append(2)", "#\nd = [3]", "keep('v', c['held'])"],
    &["def f(): return g()", "def g(): return k", "#\nk = 1", "k = 5", "keep('v', f())"],
    &["n = 0", "def bump():\n  global n\n  n += 1", "hooks = [bump]", "hooks[0]()", "keep('v', n)"],
    &["class A:\n  def get(self): return k", "a = A()", "k = 2", "keep('v', a.get())"],
    &["a = 1", "if a > 5: a = 9", "a += 1; 1 / 0; a = 7", "keep('v', a)"],
    &["a = 1", "#\nb = 2", "total = 0\nfor n in range(3): total += a", "keep('v', total)"],
    &["import random", "random.seed(1)", "random.random()", "#\nb = random.__name__", "keep('v', random.random())"],
    &["import numpy as np", "np.random.seed(1)", "a = np.random.rand()", "keep('v', np.random.rand())"],
    &["import os", "os.environ['A'] = 'b'", "keep('v', __import__('os').getenv('A'))"],
    &["a = 4", "keep('v', eval(chr(97)))"],
    &["exec('a' + '=4')", "keep('v', a)"],
    &["from math import *", "keep('v', floor(tau))"],
    &[
        "import os\nmade = os.mkdir('d')",
        "open('d/' + 'a', 'w').write('1')",
        "#\nopen('b', 'w').write('2')",
        "keep('v', open('d/a').read())",
    ],
    &["open('helper.py', 'w').write('a = 3')", "#\nopen('b', 'w').write('2')", "import helper\nkeep('v', helper.a)"],
    &[
        "import sqlite3\nsqlite3.connect('a.db').executescript('create table t(a)')",
        "import os\nkeep('v', os.path.getsize('a.db'))",
    ],
];

async fn the_needed_cells_give_the_same_value() {
    let (first, clean) = (Lab::without_a_kernel().await, Lab::without_a_kernel().await);
    for story in STORIES {
        first.kernel.restart(&first.spec).await.unwrap();
        let mut results = Vec::new();
        for code in *story {
            results.push(first.run(code).await);
        }
        let uses: Vec<_> = results.iter().map(|result| result.uses.clone()).collect();
        let expected: Vec<_> = (0..story.len()).filter(|&place| !story[place].starts_with('#')).collect();
        assert_eq!(cells_needed(&uses), expected, "{story:?}\n{uses:#?}");

        clean.kernel.restart(&clean.spec).await.unwrap();
        let mut kept = Vec::new();
        for place in cells_needed(&uses) {
            kept = clean.run(results[place].code_to_replay(story[place])).await.kept;
        }
        assert!(kept.len() == 1 && kept == results.pop().unwrap().kept, "{story:?}: {kept:?}");
    }
}
