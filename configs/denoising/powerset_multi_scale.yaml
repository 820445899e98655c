# Denoise generated set functions of 8 items, on the powersets of 8, 6, 4 and 2.
seed_everything: 0
trainer:
  default_root_dir: runs/denoising/powerset_multi_scale
  max_epochs: 3
data:
  class_path: poset_sol.datamodules.generated_signals.NoisyPowersetDataModule
model:
  class_path: poset_sol.tasks.RegressionTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MultiScaleNetwork
      init_args:
        drops: [[6, 7], [4, 5], [2, 3]]
        width: 6
        weights: depthwise
        domain: lattice
    lr: 0.1
    schedule: cosine
