"""Train softmax regression on MNIST, and print the cost at each step. usage: mnist.py mnist.pbtxt IMAGES LABELS"""

import sys

import numpy

import tilesim

BATCH = 128
images = tilesim.read_array(sys.argv[2]).reshape(-1, 784) / 255
labels = numpy.eye(10)[tilesim.read_array(sys.argv[3])]

importer = tilesim.Importer()
importer.import_protobuf(sys.argv[1])
x, t, cost = importer.get_op_handle(["x", "t", "cost"])
x.fix_shape((BATCH, 784))
t.fix_shape((BATCH, 10))

transformer = tilesim.Transformer()
train = transformer.computation([cost, tilesim.SgdOptimizer(0.1).minimize(cost)], x, t)
transformer.initialize()

for step in range(60):
    rows = numpy.arange(step * BATCH, (step + 1) * BATCH) % len(images)
    values, report = train(images[rows], labels[rows])
    print(f"step {step + 1}: cost {values[0]:.4f}, in {report.cycles} cycles")
