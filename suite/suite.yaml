# README.md gives each task's source and where its threshold comes from.
name: The standard suite
config: base.yaml
seeds: [0, 1, 2]
tasks:
  - {name: penguin-mass, difficulty: easy, contract: tasks/penguin-mass.yaml}
  - {name: wine, difficulty: easy, contract: tasks/wine.yaml}
  - {name: ultrasound, difficulty: easy, contract: tasks/ultrasound.yaml}
  - {name: dipole-resonance, difficulty: easy, contract: tasks/dipole-resonance.yaml}
  # A comparison and a fit have no split and call no model, so one seed tells all.
  - {name: penguin-flippers, difficulty: easy, contract: tasks/penguin-flippers.yaml, seeds: [0]}

  - {name: mobility, difficulty: medium, contract: tasks/mobility.yaml, seeds: [0]}
  - {name: diabetes, difficulty: medium, contract: tasks/diabetes.yaml}
  - {name: digits, difficulty: medium, contract: tasks/digits.yaml}
  - {name: sunspots, difficulty: medium, contract: tasks/sunspots.yaml}
  - {name: nile, difficulty: medium, contract: tasks/nile.yaml}
  - {name: dipole-surrogate, difficulty: medium, contract: tasks/dipole-surrogate.yaml}

  - {name: breast-cancer, difficulty: hard, contract: tasks/breast-cancer.yaml}
  - {name: co2, difficulty: hard, contract: tasks/co2.yaml}
  - {name: copper, difficulty: hard, contract: tasks/copper.yaml}
  - {name: yagi, difficulty: hard, contract: tasks/yagi.yaml}
  - name: xsuite-tune
    difficulty: hard
    contract: tasks/xsuite-tune.yaml
    seeds: [0]
    optional: true
    needs:
      - path: xsuite/packages
        install: >-
          Install Xsuite there with `pip install --target THAT_PATH xsuite`, using the version of Python that
          `scientific-agent doctor` names.

  # These begin from a request, and run only with a model. A further seed would only repeat the trial.
  - {name: blood-pressure, difficulty: easy, request: requests/blood-pressure.yaml, seeds: [0], optional: true}
  - {name: enzyme, difficulty: easy, request: requests/enzyme.yaml, seeds: [0], optional: true}
  - {name: half-life, difficulty: easy, request: requests/half-life.yaml, seeds: [0], optional: true}
  - {name: fertiliser, difficulty: easy, request: requests/fertiliser.yaml, seeds: [0], optional: true}
  - {name: bearings, difficulty: medium, request: requests/bearings.yaml, seeds: [0], optional: true}
  - {name: grafts, difficulty: medium, request: requests/grafts.yaml, seeds: [0], optional: true}
  - {name: moths, difficulty: medium, request: requests/moths.yaml, seeds: [0], optional: true}
  - {name: tanks, difficulty: hard, request: requests/tanks.yaml, seeds: [0], optional: true}
  - {name: nitrite, difficulty: hard, request: requests/nitrite.yaml, seeds: [0], optional: true}
  - {name: wells, difficulty: hard, request: requests/wells.yaml, seeds: [0], optional: true}
