package main

import (
	"context"
	"errors"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	maxInFlight = 256
	contentType = "application/json"
)

// The library has no broker outputs, so this one wraps the clients that Redpanda Connect's outputs use.
// A write returns once the broker has confirmed it.
type brokerOutput struct {
	url, destination string
	kafka            *kgo.Client
	rabbit           *amqp.Channel
}

func registerBroker() error {
	spec := service.NewConfigSpec().Fields(service.NewStringField("url"), service.NewStringField("destination"))
	return service.RegisterOutput("confirmed", spec,
		func(config *service.ParsedConfig, _ *service.Resources) (service.Output, int, error) {
			url, urlErr := config.FieldString("url")
			destination, destinationErr := config.FieldString("destination")
			return &brokerOutput{url: url, destination: destination}, maxInFlight, errors.Join(urlErr, destinationErr)
		})
}

func (output *brokerOutput) Connect(context.Context) (err error) {
	if address, isKafka := strings.CutPrefix(output.url, "kafka://"); isKafka {
		output.kafka, err = kgo.NewClient(
			kgo.SeedBrokers(address), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
		return err
	}
	connection, err := amqp.Dial(output.url)
	if err != nil {
		return err
	}
	if output.rabbit, err = connection.Channel(); err != nil {
		return err
	}
	return output.rabbit.Confirm(false)
}

func (output *brokerOutput) Write(ctx context.Context, message *service.Message) error {
	body, err := message.AsBytes()
	if err != nil {
		return err
	}
	key, _ := message.MetaGet("Key")
	trace, _ := message.MetaGet("Traceparent")
	if output.kafka != nil {
		headers := []kgo.RecordHeader{{Key: "contentType", Value: []byte(contentType)}}
		record := &kgo.Record{Topic: output.destination, Value: body, Headers: headers}
		if key != "" {
			record.Key = []byte(key)
			record.Headers = append(headers, kgo.RecordHeader{Key: "traceparent", Value: []byte(trace)})
		}
		return output.kafka.ProduceSync(ctx, record).FirstErr()
	}
	var headers amqp.Table
	if key != "" {
		headers = amqp.Table{"key": key, "traceparent": trace}
	}
	confirmation, err := output.rabbit.PublishWithDeferredConfirmWithContext(ctx, "", output.destination, false, false,
		amqp.Publishing{Body: body, Headers: headers, ContentType: contentType, DeliveryMode: amqp.Persistent})
	if err == nil && !confirmation.Wait() {
		return errors.New("RabbitMQ refused a message")
	}
	return err
}

// Close leaves the connections to the end of the process.
func (output *brokerOutput) Close(context.Context) error { return nil }
