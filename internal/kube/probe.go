package kube

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"
)

// Probe returns a check that the API server answers at all. It asks for /livez, which
// flow control exempts, so that a busy API server is not taken for one that is out of reach.
func Probe(config *rest.Config) (func(context.Context) error, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("livez").String(), nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}, nil
}
