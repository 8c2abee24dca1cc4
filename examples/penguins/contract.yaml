objective: Predict a penguin's body mass from its species, sex and measurements
inputs: {data: penguins.csv}
holdout: {input: data, target: body_mass_g, seed: 0}
capabilities: [evaluate.regression]
acceptance: {metric: r2, op: ">=", value: 0.75}
deliverables: [REPORT, PREDICTOR]
steps:
  - capability: table.train
