"""Prints the types and rows that pyarrow finds in a folder, and writes a file of its own. Usage: FOLDER FILE"""
import json, sys
from decimal import Decimal
import pyarrow as pa, pyarrow.parquet as pq

folder, path = sys.argv[1:]
table = pq.read_table(folder)
print(json.dumps({'types': {field.name: str(field.type) for field in table.schema}, 'rows': [
    {name: str(value) for name, value in row.items()} for row in table.to_pylist()]}))
pq.write_table(pa.table({
    'unsigned': pa.array([2**64 - 1], pa.uint64()),
    'float': pa.array([0.1], pa.float32()),
    'sum': pa.array([Decimal('12345678901234567890.10')], pa.decimal128(30, 2)),
    'local': pa.array([1], pa.timestamp('ns')),
    'zoned': pa.array([1001], pa.timestamp('ns', 'Europe/Berlin')),
    'clock': pa.array([1], pa.time64('us')),
    'map': pa.array([[(1, [None, b'\xff'])]], pa.map_(pa.int32(), pa.list_(pa.binary()))),
    'none': pa.array([None]),
    'side': pa.array(['L']).dictionary_encode(),
}), path, compression='zstd')
