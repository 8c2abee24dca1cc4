objective: Does the drug delay relapse, given the patient's age?
inputs: {data: relapse.csv}
codebook:
  data:
    arm: {role: category, label: Arm}
    age: {role: measure, label: Age, units: years}
    months: {role: time, label: Time to relapse, units: months}
    relapsed: {role: event}
capabilities: [evaluate.model]
steps:
  - capability: groups.survival
    inputs: {formula: "Surv(months, relapsed) ~ arm", times: [12, 24]}
    artifact_inputs: {table: data}
  - capability: model.fit
    inputs: {family: cox, formula: "Surv(months, relapsed) ~ arm + age", reference: {arm: placebo}}
    artifact_inputs: {table: data}
