request: "Um wie viel dt/ha unterscheidet sich der Ertrag mit dem neuen Dünger von dem mit dem alten? Bitte ohne das Moor, dort stand im Juni Wasser. Jede Zeile ist eine eigene Parzelle."
attach: [fertiliser/ertrag.csv]
budget: {model_calls: 20, cost_usd: 2}
expect:
  - {name: difference, value: 5.717, within: 0.2, either_sign: true}
