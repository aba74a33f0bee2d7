# LoRA on CEBaB, cut down for a CPU: a small model of LLaMA's architecture, and few rows.
# Each section here replaces the section of the same name in params.yaml.
data:
  catalog: cebab
  max_rows: {train: 2000, dev: 200}

concepts:
  columns: [food]

training_sets:
  concepts: all
  biased_keeps: {food: [4, 5]}
  methods: [biased]

seeds: [0]

models:
  lora: {}

flip: {}
audit: {}
select: {}
