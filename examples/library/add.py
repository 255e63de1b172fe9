"""Import a GraphDef that adds 1 and 2, and run it. usage: add.py add.pbtxt"""

import sys

import tilesim

importer = tilesim.Importer()
importer.import_protobuf(sys.argv[1])

transformer = tilesim.Transformer()
add = transformer.computation(importer.get_op_handle("add"))
transformer.initialize()

values, report = add()
print(f"{values[0]:g}, in {report.cycles} cycles")
