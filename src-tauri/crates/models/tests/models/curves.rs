//! Curves by group.

use serde_json::json;
use verdict::Random;

use crate::simulate::csv;
use crate::*;

#[test]
fn the_parameter_that_differs_is_found_and_each_p_agrees_with_its_interval() {
    let mut random = Random::new(0);
    let points = [("wild", 1.0), ("mutant", 8.0), ("twin", 1.0)]
        .into_iter()
        .flat_map(|group| (-4..8).map(move |power| (group, 2f64.powi(power))));
    let text = csv(
        "strain,dose (mg),y",
        points.map(|((name, half), x)| format!("{name},{x},{}", 100.0 * x / (half + x) + 2.0 * random.normal())),
    );
    let mut inputs = json!({"formula": "e1 * `dose (mg)` / (half + `dose (mg)`) * 1e1", "y": "y", "group": "strain", "start": {"e1": 5, "half": 2}});
    let all = record("curve.compare", &text, inputs.clone());
    assert_eq!(keys(&all["contrasts"]["half"]), ["twin - mutant", "wild - mutant", "wild - twin"]);
    for contrast in all["contrasts"].as_object().unwrap().values().flat_map(|pairs| pairs.as_object().unwrap().values())
    {
        assert_eq!(number(contrast, "/p") < 0.05, number(contrast, "/low") * number(contrast, "/high") > 0.0);
    }
    assert_conclusive(&all);

    (inputs["shared"], inputs["control"]) = (json!(["e1"]), json!("wild"));
    let shared = record("curve.compare", &text, inputs);
    assert_eq!(
        (keys(&shared["contrasts"]), &shared["groups"]["wild"]["e1"]),
        (vec!["half"], &shared["groups"]["twin"]["e1"])
    );
    assert_near(number(&shared, "/contrasts/half/mutant - wild/value"), 7.0, 0.1);
    assert!(
        number(&shared, "/contrasts/half/mutant - wild/adjusted_p") < 1e-6
            && number(&shared, "/contrasts/half/twin - wild/p") > 0.05
    );
    assert_eq!(shared["plots"][0]["layers"].as_array().unwrap().len(), 6);
}
