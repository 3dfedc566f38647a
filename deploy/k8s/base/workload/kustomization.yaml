# What every service has. Each gives it a name suffix and the label `app.kubernetes.io/component`.
resources: [deployment.yaml, service.yaml, budget.yaml, scaler.yaml]
configurations: [references.yaml]
