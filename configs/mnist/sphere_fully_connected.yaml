# The dense baseline on the sphere.
# See docs/graph-networks.md.
seed_everything: 0
trainer:
  default_root_dir: runs/mnist/sphere_fully_connected
  max_epochs: 20
data:
  class_path: poset_sol.datamodules.SphereMNISTDataModule
  init_args:
    root: data/mnist
    rotations: mild
model:
  class_path: poset_sol.tasks.ClassificationTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.FullyConnectedNetwork
      init_args:
        hidden: [2048, 512]
    head:
      class_path: poset_sol.heads.SoftmaxHead
      init_args:
        label_smoothing: 0.1
    lr: 0.002
    weight_decay: 0.05
    schedule: cosine
