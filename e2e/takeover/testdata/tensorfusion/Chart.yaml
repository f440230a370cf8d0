apiVersion: v2
name: tensorfusion
description: The objects of TensorFusion's release that a takeover meets, under their names there.
version: 1.8.7
