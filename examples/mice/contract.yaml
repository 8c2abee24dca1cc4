objective: How much faster do mice gain mass on a fat diet?
inputs: {data: mice.csv}
codebook:
  data:
    mouse: {role: unit}
    diet: {role: category, label: Diet}
    week: {role: time, label: Time, units: weeks}
    mass: {role: measure, label: Body mass, units: g}
capabilities: [evaluate.model]
steps:
  - capability: model.fit
    inputs: {formula: "mass ~ diet * week + (week | mouse)"}
    artifact_inputs: {table: data}
