name: format-1
store: store
retries: 0
grids:
  - {workload: "count:train", models: [finishes, fails, stops], datasets: [none], resources: {cpus: 2}}
