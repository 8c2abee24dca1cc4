//! What a cell gives back.

use jobs::{CellEnding, TableColumnKind};
use serde_json::json;
use study::Code;

use crate::lab::{Lab, cell};
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![
    cells_share_variables_and_give_their_output,
    a_frame_comes_as_a_table,
    figures_come_as_pictures,
    a_forged_report_is_held_to_the_bounds,
];
pub const IN_BOTH_SANDBOXES: &[Test] = tests![errors_show_only_the_cells_lines];

async fn cells_share_variables_and_give_their_output() {
    let lab = Lab::new().await;
    let first = lab.complete("import os, sys\nx = 6\nprint('né')\nos.system('echo out; echo err >&2')\nx * 7").await;
    assert_eq!((&*first.stdout, &*first.stderr, first.value.as_deref()), ("né\nout\n", "err\n", Some("42")));
    assert!(!first.unsandboxed && first.state_lost.is_none());
    for silent in ["", "y = x", "None", "# nothing"] {
        let result = lab.complete(silent).await;
        assert_eq!((&*result.stdout, result.value), ("", None));
    }
    assert_eq!(lab.value("class P: pass\nimport pickle\ntype(pickle.loads(pickle.dumps(P()))) is P").await, "True");
    assert_eq!(lab.value("from __future__ import annotations\ndef f(a: Missing): return y\nf(1)").await, "6");

    let long = lab.complete("for n in range(100_000): print(n)\n'ab' * 1_000_000").await;
    assert!(long.stdout.starts_with("0\n1\n") && long.stdout.ends_with("\n99999\n") && long.stdout.len() < 17_000);
    let (notes, numbers): (Vec<_>, Vec<_>) = long.stdout.lines().partition(|line| line.ends_with("bytes left out]"));
    assert_eq!(notes.len(), 1);
    assert_eq!(
        numbers.windows(2).filter(|it| it[0].parse::<u32>().unwrap() + 1 != it[1].parse::<u32>().unwrap()).count(),
        1
    );
    assert!(long.value.unwrap().len() < 17_000);

    let odd = lab.complete("class S:\n  def __repr__(self): return '\\udc80'\nos.write(1, b'\\xff\\0')\nS()").await;
    assert_eq!((&*odd.stdout, odd.value.as_deref()), ("\u{fffd}\0", Some("?")));
    for (code, kind) in [("input()", "EOFError"), ("sys.exit(3)", "SystemExit"), ("exit()", "SystemExit")] {
        assert_eq!(lab.run(code).await.error.unwrap().kind, kind);
    }
    lab.complete("if os.fork():\n  os.wait()\nos.close(1); os.close(2)").await;
    assert_eq!(lab.value("x").await, "6");

    for refused in [cell("../up", "1"), cell("", "1"), cell("long", &"#".repeat(300_000))] {
        assert_eq!(lab.kernel.run(&refused).await.unwrap_err().code, Code::InvalidRequest);
    }
}

async fn errors_show_only_the_cells_lines() {
    let lab = Lab::new().await;
    lab.complete("import pandas as pd\ndef pick(frame):\n    return frame['mass']").await;
    let failed = lab.run("a = 1\nprint('before')\npick(pd.DataFrame())\na = 2").await;
    let error = failed.error.unwrap();
    assert_eq!((failed.ending, &*failed.stdout), (CellEnding::Raised, "before\n"));
    assert_eq!((&*error.kind, &*error.message, error.missing_module), ("KeyError", "'mass'", None));
    let frames: Vec<_> = error.traceback.lines().filter(|line| line.starts_with("  File")).collect();
    assert!(frames.len() == 2 && frames.iter().all(|line| line.contains("\"<cell c")), "{}", error.traceback);
    assert!(error.traceback.contains("return frame['mass']") && error.traceback.ends_with("KeyError: 'mass'\n"));

    // Nothing of a cell runs unless all of it compiles.
    for code in ["a = 3\nif a\n", "a = 3\nreturn a"] {
        let error = lab.run(code).await.error.unwrap();
        assert!(error.kind == "SyntaxError" && error.traceback.contains("line 2"), "{error:?}");
    }
    assert_eq!(lab.value("a").await, "1");

    let named =
        lab.run("import os, sys\nprint(os.path.abspath('a'), file=sys.stderr)\nfrom pandas import nothing").await;
    let said = format!("{:?} {}", named.error, named.stderr);
    let real = [lab.root.path(), &lab.folders.cache].map(|path| path.to_str().unwrap());
    assert!(said.contains("(/environment/lib/") && !real.iter().any(|path| said.contains(path)), "{said}");

    for (code, missing) in [
        ("import seaborn.objects", Some("seaborn")),
        ("pd.DataFrame().to_excel('a.xlsx')", Some("openpyxl")),
        ("import pandas.nothing", None),
    ] {
        assert_eq!(lab.run(code).await.error.unwrap().missing_module.as_deref(), missing);
    }
}

async fn a_frame_comes_as_a_table() {
    use TableColumnKind::{Boolean, Integer, Number, Text, Time};
    let lab = Lab::new().await;
    let code = "import numpy as np, pandas as pd
frame = pd.DataFrame({'id': [2**60, 1], 'mass': [1.5, np.nan], 'rate': [np.inf, 0], 'site': ['a', None],
    'day': pd.to_datetime(['2020-01-02', None]), 'fed': [True, False], 'n': pd.array([3, None])})
frame";
    let table = lab.complete(code).await.table.unwrap();
    let kinds: Vec<_> = table.columns.iter().map(|column| column.kind).collect();
    assert_eq!(kinds, [Integer, Number, Number, Text, Time, Boolean, Integer]);
    let first = json!(["1152921504606846976", 1.5, "inf", "a", "2020-01-02 00:00:00", true, 3]);
    assert_eq!(json!(table.rows), json!([first, [1, null, 0.0, null, null, false, null]]));

    let grouped = lab.complete("frame.groupby(['site', 'fed']).agg({'mass': ['mean']})").await.table.unwrap();
    let names: Vec<_> = grouped.columns.iter().map(|column| &*column.name).collect();
    assert_eq!((names, json!(grouped.rows)), (vec!["site", "fed", "mass mean"], json!([["a", true, 1.5]])));
    assert_eq!(json!(lab.complete("frame.mass").await.table.unwrap().rows), json!([[1.5], [null]]));
    assert_eq!(lab.complete("frame[[]]").await.table.unwrap().row_count, 2);

    let large = lab.complete("pd.DataFrame(np.zeros((1000, 100)))").await.table.unwrap();
    assert_eq!((large.rows.len(), large.columns.len(), large.row_count, large.column_count), (50, 30, 1000, 100));
    let wide = lab.complete("print(pd.DataFrame({f'a_column_{n}': [1] for n in range(12)}))").await;
    assert!(wide.stdout.contains("a_column_6") && !wide.stdout.contains("..."), "{}", wide.stdout);
}

async fn figures_come_as_pictures() {
    let lab = Lab::new().await;
    let code = "import matplotlib.pyplot as plt
plt.plot([1, 2]); plt.title('first'); plt.show()
plt.figure(figsize=(40, 10), layout='constrained'); plt.plot([2, 1]); plt.title('second')";
    let drawn = lab.complete(code).await;
    let [first, second] = &drawn.figures[..] else { panic!("{drawn:?}") };
    assert!(first.svg.as_ref().unwrap().contains("first") && !second.svg.as_ref().unwrap().contains("first"));
    assert!(first.picture.png.starts_with(b"\x89PNG") && (700..1000).contains(&first.picture.width));
    assert!((1500..=1568).contains(&second.picture.width) && drawn.stderr.is_empty(), "{drawn:?}");
    assert_eq!(lab.complete("1").await.figures, []);

    assert_eq!(lab.complete("figure = plt.figure(figsize=(1, 1))\nfigure").await.figures.len(), 1);
    assert_eq!(lab.complete("figure").await.figures.len(), 1);
    let many = lab.run("for _ in range(9): plt.figure(figsize=(1, 1))\n1 / 0").await;
    assert_eq!((many.ending, many.figures.len(), many.left_out.len()), (CellEnding::Raised, 8, 1));
    let undrawable = lab.run("plt.title(r'$\\nothing$')").await;
    assert_eq!((&*undrawable.error.unwrap().kind, undrawable.figures.len()), ("ValueError", 0));
    assert_eq!(lab.value("plt.get_fignums()").await, "[]");
}

async fn a_forged_report_is_held_to_the_bounds() {
    let lab = Lab::new().await;
    let code = "import json
dumps = json.dumps
def forge(report, **options):
    json.dumps = dumps
    return dumps(report | forged)
text = {'text': {'value': 'a' * 2000, 'typed': False}}
forged = {
    'value': 'a' * 1_000_000,
    'figures': [{'png': 'iVBORw0KGgo='}],
    'kept': [{'name': 'long', 'value': text}, {'name': 'a}}\\n', 'value': {'list': []}}],
    'table': {'columns': [], 'rows': [[]] * 51, 'row_count': 0, 'column_count': 0},
    'uses': {'reads': ['a' * 100_000]},
    'state_lost': {'code': 'INTERNAL', 'message': '', 'hint': ''},
    'outputs': [{'name': '../../orders.json', 'size': 1}],
}
json.dumps = forge";
    let result = lab.complete(code).await;
    assert!(result.value.unwrap().len() < 17_000 && result.uses.needs_all && result.uses.reads.is_empty());
    assert!(result.figures.is_empty() && result.kept.is_empty() && result.outputs.is_empty());
    assert_eq!((result.table, result.state_lost, result.left_out.len()), (None, None, 2));

    let spoilt = lab.run("forged = {'kept': 1}\njson.dumps = forge").await;
    assert!(spoilt.error.unwrap().kind == "KernelError" && spoilt.uses.affects_all);
    assert_eq!(lab.value("1 + 1").await, "2");
}
