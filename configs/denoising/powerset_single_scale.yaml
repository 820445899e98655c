# Denoise generated set functions of 8 items without pooling.
seed_everything: 0
trainer:
  default_root_dir: runs/denoising/powerset_single_scale
  max_epochs: 3
data:
  class_path: poset_sol.datamodules.generated_signals.NoisyPowersetDataModule
model:
  class_path: poset_sol.tasks.RegressionTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.MultiScaleNetwork
      init_args:
        blocks: 2
        width: 4
        weights: depthwise
        domain: lattice
    lr: 0.15
    schedule: cosine
