# The baseline: every protein gets each term's frequency in training. There is nothing to learn.
trainer:
  default_root_dir: runs/cafa3/frequency
  max_epochs: 1
  max_steps: 1
data:
  class_path: poset_sol.datamodules.ProteinDataModule
  init_args:
    root: data/cafa3
    namespace: molecular_function
    min_count: 25
model:
  class_path: poset_sol.tasks.MultiLabelTask
  init_args:
    encoder: poset_sol.encoders.Identity
    head: poset_sol.heads.FrequencyHead
