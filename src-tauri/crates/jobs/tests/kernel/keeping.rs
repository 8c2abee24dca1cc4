//! `keep`, and which of its values were only typed.

use jobs::{KeptNumber, KeptValue};
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::{Test, tests};

pub const TESTS: &[Test] = tests![keep_records_values_and_refuses_others, typed_values_are_told_from_computed_ones];

const DATA: &str = "import math, numpy as np, pandas as pd
frame = pd.read_csv('inputs/data.csv', header=0)
mean = frame.x.mean()";

async fn lab_with_data() -> Lab {
    let lab = Lab::new().await;
    lab.put("data.csv", "x,g\n1.25,a\n2.5,a\n5.25,b\n").await.unwrap();
    lab.complete(DATA).await;
    lab
}

fn plain(value: &KeptValue, leaf: fn(Value, bool) -> Value) -> Value {
    match value {
        KeptValue::Number(KeptNumber { value, is_integer: true, typed }) => leaf(json!(*value as i64), *typed),
        KeptValue::Number(number) => leaf(json!(number.value), number.typed),
        KeptValue::Text { value, typed } => leaf(json!(value), *typed),
        KeptValue::Boolean { value, typed } => leaf(json!(value), *typed),
        KeptValue::List(parts) => parts.iter().map(|part| plain(part, leaf)).collect(),
        KeptValue::Map(parts) => parts.iter().map(|(key, part)| (key.clone(), plain(part, leaf))).collect(),
    }
}

async fn keep_records_values_and_refuses_others() {
    let lab = lab_with_data().await;
    let code = "keep('mean', 0)
keep('mean', mean, low=frame.x.min(), high=9.5, units='g')
keep = frame.x > 2
keep('größe', {'n': keep.sum(), 0.5: (keep.any(), frame.g.max()), 'x': frame.x.to_numpy('float32')})
1 / 0";
    let [mean, nested] = &lab.run(code).await.kept[..] else { panic!("two values are kept") };
    assert_eq!((plain(&mean.value, |value, _| value), mean.units.as_deref()), (json!(3.0), Some("g")));
    let ends = [mean.low, mean.high].map(|end| end.map(|end| (end.value, end.typed)));
    assert_eq!((&*nested.name, ends), ("größe", [Some((1.25, false)), Some((9.5, true))]));
    assert_eq!(plain(&nested.value, |value, _| value), json!({"n": 2, "0.5": [true, "b"], "x": [1.25, 2.5, 5.25]}));

    for (arguments, said) in [
        ("'a', np.nan", "'a' is nan, and only a finite number"),
        ("'a', {'b': [1, math.inf]}", "'a'['b'][1] is inf"),
        ("'a', frame.x", "'a' is a Series, which cannot be kept. Its .to_dict() can be."),
        ("'a', None", "'a' is a NoneType"),
        ("'a', 1j", "'a' is a complex"),
        ("'a', np.datetime64('2020', 'ns')", "'a' is a datetime64"),
        ("'a', np.zeros(10_000)", "too large to keep"),
        ("'a', [[[[[1]]]]]", "too large to keep"),
        ("'a', 'b' * 1001", "longer than 1,000"),
        ("'a', {(1, 2): 3}", "A key of 'a' must be a string"),
        ("'a', {1: 1, '1': 2}", "both written '1'"),
        ("mean, 'a'", "name must be a string"),
        ("'{{a}}', 1", "has a brace"),
        ("'a\\nb', 1", "on one line"),
        ("'a', [1], low=0", "single numbers"),
        ("'a', 1, low=2, high=0", "above its high end"),
        ("'a', 1, units=5", "short string"),
    ] {
        let result = lab.run(&format!("keep({arguments})")).await;
        let message = result.error.unwrap().message;
        assert!(message.contains(said) && result.kept.is_empty(), "{arguments}: {message}");
    }
    let many = lab.run("for n in range(201): keep(f'n{n}', n)").await;
    assert!(many.kept.len() == 200 && many.error.unwrap().message.contains("can keep 200"));
}

async fn typed_values_are_told_from_computed_ones() {
    let lab = lab_with_data().await;
    let typed = [
        "keep('v', 0.03)",
        "keep('v', value=-3)",
        "keep('v', 'p = 0.03')",
        "keep('v', True)",
        "keep('v', (1 + 2) * 0.5 ** 2)",
        "earlier = 7; keep('v', earlier)",
        "keep('v', round(earlier / 3, 2))",
        "a, b = 1, 4\na += b\nkeep('v', a)",
        "keep('v', np.log(2) / math.sqrt(earlier) * np.pi)",
        "keep('v', np.float32(float('0.03')))",
        "keep('v', np.mean([1.5, 2.5, 8]))",
        "keep('v', (np.array([1, 2, 8]) * 2).sum())",
        "keep('v', mean * 0 + 0.03)",
        "keep('v', 1 if mean > 0 else mean)",
        "keep('v', earlier < 10)",
        "keep('v', f'{earlier / 2:.1f} g')",
        "found = {'p': 0.03, 'm': mean}\nkeep('v', found['p'])",
        "found['q'] = 2 * 2\nkeep('v', found['q'])",
        "for name, number in {'v': 5}.items(): keep(name, number)",
        "[keep('v', number) for number in [0.25]]",
        "table = pd.DataFrame({'p': [0.031]})\nkeep('v', table.sort_values('p').p.iloc[0])",
        "def constant(): return 4\nkeep('v', constant())",
        "def record(name, number):\n  twice = number * 2\n  keep(name, twice)\nrecord('v', 3)",
        "def local():\n  mean = 8\n  keep('v', mean)\nlocal()",
        "store = keep\nstore('v', 2)",
        "exec(\"keep('v', 0.03)\")",
    ];
    let computed = [
        "keep('v', mean)",
        "keep('v', round(mean / 1.5, 2))",
        "keep('v', 100 * (frame.x > 0).mean())",
        "keep('v', len(frame) - 1)",
        "keep('v', frame.isna().sum(axis=0).sum())",
        "frame['flag'] = 0\nkeep('v', frame.isna().sum().sum())",
        "keep('v', (frame.x > 2).sum())",
        "keep('v', mean > 0.05)",
        "keep('v', frame.g.iloc[0])",
        "keep('v', frame[frame.g == 'a'].g.max())",
        "earlier = len(frame) + 4\nkeep('v', earlier)",
        "count = 0\nfor x in frame.x: count += 1\nkeep('v', count)",
        "values = []\nvalues.append(mean)\nkeep('v', values[0])",
        "x = 0.1\nfor _ in range(100): x = 3.9 * x * (1 - x)\nkeep('v', x)",
        "keep('v', found['m'])",
        "for row, width in zip(frame.index, [0]): last = row\nkeep('v', last)",
        "record('v', mean)",
        "def size(table, axis): keep('v', table.shape[axis] - 3)\nsize(frame, 0)",
        "keep('v', np.random.default_rng(0).normal(size=10).mean())",
    ];
    let mut wrong = Vec::new();
    for (codes, is_typed) in [(&typed[..], true), (&computed, false)] {
        for code in codes {
            let flag = plain(&lab.complete(code).await.kept[0].value, |_, typed| json!(typed));
            wrong.extend((flag != is_typed).then_some((code, flag)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    // An assignment that was never reached changes nothing.
    lab.run("p = 0.04\n1 / 0\np = mean").await;
    let mixed = lab.complete("keep('v', {'p': p, 'both': [mean, 2 * 0.3]})").await;
    assert_eq!(plain(&mixed.kept[0].value, |_, typed| json!(typed)), json!({"p": true, "both": [false, true]}));
}
