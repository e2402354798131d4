"""Confluent's own client, as the other side of a topic. Usage: produce|consume BROKER REGISTRY"""
import json, sys
from datetime import date, datetime, timezone
from decimal import Decimal
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

step, broker, url = sys.argv[1:]
registry = SchemaRegistryClient({'url': url})
ID, AT = 2**63 - 1, datetime(2026, 3, 1, 12, 0, 0, 123456, timezone.utc)

AVRO = {'type': 'record', 'name': 'Order', 'namespace': 'shop', 'fields': [
    {'name': 'id', 'type': 'long'},
    {'name': 'sum', 'type': {'type': 'bytes', 'logicalType': 'decimal', 'precision': 24, 'scale': 2}},
    {'name': 'at', 'type': {'type': 'long', 'logicalType': 'timestamp-micros'}},
    {'name': 'day', 'type': ['null', {'type': 'int', 'logicalType': 'date'}]},
]}
AVRO_2 = {**AVRO, 'fields': AVRO['fields'] + [{'name': 'city', 'type': 'string', 'default': '?'}]}
JSON = json.dumps({'title': 'Order', 'type': 'object', 'properties': {'id': {'type': 'integer'}}})
pool = descriptor_pool.Default()
pool.Add(text_format.Parse('''
  name: "order.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
  message_type { name: "First" }
  message_type {
    name: "Order"
    field { name: "id" number: 1 type: TYPE_INT64 label: LABEL_OPTIONAL }
    field { name: "at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" label: LABEL_OPTIONAL }
    field { name: "counts" number: 3 type: TYPE_MESSAGE type_name: ".shop.Order.CountsEntry" label: LABEL_REPEATED }
    nested_type {
      name: "CountsEntry" options { map_entry: true }
      field { name: "key" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
      field { name: "value" number: 2 type: TYPE_UINT64 label: LABEL_OPTIONAL }
    }
  }''', descriptor_pb2.FileDescriptorProto()))
Order = message_factory.GetMessageClass(pool.FindMessageTypeByName('shop.Order'))

old = {'id': ID, 'sum': Decimal('-1234567890123456789012.30'), 'at': AT, 'day': date(1969, 12, 31)}
new = {**old, 'day': None, 'city': 'Köln'}
order = Order(id=-ID, at=timestamp_pb2.Timestamp(seconds=1772366400, nanos=1), counts={'a': 2**64 - 1})
KEY = json.dumps({'type': 'record', 'name': 'Key', 'fields': [{'name': 'id', 'type': 'long'}]})
as_key = lambda topic: SerializationContext(topic, MessageField.KEY)
as_value = lambda topic: SerializationContext(topic, MessageField.VALUE)

if step == 'produce':
    producer = Producer({'bootstrap.servers': broker})
    for topic, serialize, value, key in [
        ('avro', AvroSerializer(registry, json.dumps(AVRO)), old, {'id': 1}),
        ('avro', AvroSerializer(registry, json.dumps(AVRO_2)), new, {'id': ID}),
        ('avro', AvroSerializer(registry, json.dumps(AVRO_2)), None, {'id': 1}),
        ('protobuf', ProtobufSerializer(Order, registry), order, None),
        ('json-schema', JSONSerializer(JSON, registry), {'id': ID}, None),
    ]:
        producer.produce(topic, serialize(value, as_value(topic)), AvroSerializer(registry, KEY)(key, as_key(topic)))
    assert producer.flush(60) == 0
else:
    consumer = Consumer({'bootstrap.servers': broker, 'group.id': 'python'})
    for topic, deserialize, values, keys in [
        ('avro-back', AvroDeserializer(registry), [{**old, 'city': '?'}, new, None], [{'id': 1}, {'id': ID}, {'id': 1}]),
        ('protobuf-back', ProtobufDeserializer(Order, {}, registry), [order], [None]),
        ('json-schema-back', JSONDeserializer(None, schema_registry_client=registry), [{'id': ID}], [None]),
    ]:
        consumer.assign([TopicPartition(topic, 0, 0)])
        records = consumer.consume(len(values), 60)
        read = [deserialize(record.value(), as_value(topic)) for record in records]
        assert read == values, read
        read = [AvroDeserializer(registry)(record.key(), as_key(topic)) for record in records]
        assert read == keys, read
        print(topic, len(records))
    consumer.close()
