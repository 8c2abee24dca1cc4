objective: Fit a saturation curve to the volume adsorbed at each pressure
inputs: {data: adsorption.csv}
capabilities: [evaluate.fit]
acceptance: {metric: fit.r2, op: ">=", value: 0.99}
steps:
  - capability: curve.fit
    inputs: {formula: "capacity*(1 - exp(-rate*pressure))", y: volume, start: {capacity: 500, rate: 0.0001}}
    artifact_inputs: {table: data}
