# Denoise generated signals on a hierarchy without pooling.
seed_everything: 0
trainer:
  default_root_dir: runs/denoising/hierarchy_single_scale
  max_epochs: 3
data:
  class_path: poset_sol.datamodules.NoisyHierarchyDataModule
model:
  class_path: poset_sol.tasks.RegressionTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MultiScaleNetwork
      init_args:
        blocks: 6
        width: 6
    lr: 0.01
    schedule: cosine
