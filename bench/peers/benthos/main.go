// Benthos as a library. It runs the stream that the YAML file in its argument describes.
package main

import (
	"context"
	"log"
	"os"

	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	check(registerBroker())
	config, err := os.ReadFile(os.Args[1])
	check(err)
	builder := service.NewStreamBuilder()
	check(builder.SetYAML(string(config)))
	stream, err := builder.Build()
	check(err)
	check(stream.Run(context.Background()))
}
