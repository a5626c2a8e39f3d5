package kube_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"joiner.sh/joiner/internal/kube"
)

func TestARefusalIsAnAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	defer server.Close()
	probe, err := kube.Probe(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if err := probe(t.Context()); err != nil {
		t.Errorf("a server that refuses gave %v", err)
	}
	if server.Close(); probe(t.Context()) == nil {
		t.Error("a server that is gone answered")
	}
}
