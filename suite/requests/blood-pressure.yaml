request: "Systolic pressure in mmHg, before and after eight weeks of the diet. A 0 means that the patient did not come back. By how much did it change on average?"
attach: [blood-pressure/pressure.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: mean change, value: -5.5, within: 0.3, either_sign: true}
