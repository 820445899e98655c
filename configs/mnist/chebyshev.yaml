# PyG's ChebConv on 400 pixels of MNIST, in the shape of the paper's best spectral network.
# See docs/graph-networks.md.
seed_everything: 0
trainer:
  default_root_dir: runs/mnist/chebyshev
  max_epochs: 10
data:
  class_path: poset_sol.datamodules.SampledMNISTDataModule
  init_args:
    root: data/mnist
model:
  class_path: poset_sol.tasks.ClassificationTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.ChebyshevNetwork
      init_args:
        coefficients: 20
        channels: [12]
    head:
      class_path: poset_sol.heads.SoftmaxHead
      init_args:
        label_smoothing: 0.1
    lr: 0.01
    weight_decay: 0.05
    schedule: cosine
