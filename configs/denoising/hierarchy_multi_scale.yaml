# Denoise generated signals on a hierarchy of depth 4, and on its cuts at 3 and 2.
seed_everything: 0
trainer:
  default_root_dir: runs/denoising/hierarchy_multi_scale
  max_epochs: 3
data:
  class_path: poset_sol.datamodules.NoisyHierarchyDataModule
model:
  class_path: poset_sol.tasks.RegressionTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MultiScaleNetwork
      init_args:
        depths: [3, 2]
        width: 9
    lr: 0.01
    schedule: cosine
