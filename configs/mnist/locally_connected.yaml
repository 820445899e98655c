# Two locally connected layers with max-pooling, on 400 pixels of MNIST.
# See docs/graph-networks.md.
seed_everything: 0
trainer:
  default_root_dir: runs/mnist/locally_connected
  max_epochs: 15
data:
  class_path: poset_sol.datamodules.SampledMNISTDataModule
  init_args:
    root: data/mnist
    neighbours: 20
    jitter: 0.7
model:
  class_path: poset_sol.tasks.ClassificationTask
  init_args:
    encoder:
      class_path: poset_sol.encoders.LocallyConnectedNetwork
      init_args:
        channels: [12, 16]
        centres: [200]
        clusters: [100, 50]
    head:
      class_path: poset_sol.heads.SoftmaxHead
      init_args:
        label_smoothing: 0.1
    lr: 0.01
    weight_decay: 0.05
    schedule: cosine
