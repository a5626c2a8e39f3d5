package main

import (
	"slices"
	"strings"
	"testing"
)

func TestCommandLine(t *testing.T) {
	for _, tc := range []struct{ given, want, problem string }{
		{given: "bin/controlplane etcd --name a", want: "etcd --name a"},
		{given: "controlplane kubectl get pods", want: "kubectl get pods"},
		{given: "/usr/local/bin/kubectl get pods", want: "kubectl get pods"},
		{given: "kubectl etcd", want: "kubectl etcd"},
		{given: "kubectl --help", want: "kubectl --help"},
		{given: "controlplane", problem: "no command given"},
		{given: "controlplane --help", problem: "help requested"},
		{given: "controlplane kubelet", problem: `unknown command "kubelet"`},
	} {
		t.Run(tc.given, func(t *testing.T) {
			got, err := commandLine(strings.Fields(tc.given))
			problem := ""
			if err != nil {
				problem = err.Error()
			}
			if problem != tc.problem || !slices.Equal(got, strings.Fields(tc.want)) {
				t.Errorf("got %q and error %q, want %q and error %q", got, problem, tc.want, tc.problem)
			}
		})
	}
}
