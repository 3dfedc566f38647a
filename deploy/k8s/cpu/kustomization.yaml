resources: [../base]
images:
  - { name: sartor, newTag: cpu }
