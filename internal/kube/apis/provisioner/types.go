// Package provisioner holds the Provisioner of karpenter.sh/v1alpha4.
//
// +groupName=karpenter.sh
// +versionName=v1alpha4
// +kubebuilder:object:generate=true
package provisioner

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.sh/joiner/internal/kube/apis/nodepool"
)

// Provisioner is a pool and its node class in one object.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=provisioners,scope=Cluster,categories={joiner,karpenter}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=CPU,type=string,JSONPath=`.status.resources.cpu`,priority=1
// +kubebuilder:printcolumn:name=Memory,type=string,JSONPath=`.status.resources.memory`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Provisioner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitempty,omitzero"`
}

// Spec is what a Provisioner's owner asks for.
type Spec struct {
	// Put on each node.
	Labels map[string]string `json:"labels,omitempty"`
	// Only pods that tolerate these get a node from the pool.
	Taints []nodepool.Taint `json:"taints,omitempty"`
	// The default is every zone that has a subnet.
	Zones []string `json:"zones,omitempty"`
	// The default is every type.
	InstanceTypes []string `json:"instanceTypes,omitempty"`
	// The default is amd64 alone.
	// +kubebuilder:validation:items:Enum=amd64;arm64
	Architectures []string `json:"architectures,omitempty"`
	// Only linux is supported.
	OperatingSystems []string `json:"operatingSystems,omitempty"`
	// How long a node stays empty before it is retired. Without it, none is.
	// +kubebuilder:validation:Minimum=0
	TTLSecondsAfterEmpty *int64 `json:"ttlSecondsAfterEmpty,omitempty"`
	// A node's greatest age. Without it, none expires.
	// +kubebuilder:validation:Minimum=0
	TTLSecondsUntilExpired *int64    `json:"ttlSecondsUntilExpired,omitempty"`
	Provider               *Provider `json:"provider"`
}

// Provider says how instances are launched.
type Provider struct {
	// +kubebuilder:validation:Enum=extensions.karpenter.sh/v1alpha1
	APIVersion string `json:"apiVersion,omitempty"`
	// +kubebuilder:validation:Enum=AWS
	Kind    string  `json:"kind,omitempty"`
	Cluster Cluster `json:"cluster"`
	// The nodes' IAM instance profile. Needed unless a launch template is named.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// The default is on-demand alone.
	// +kubebuilder:validation:items:Enum=spot;on-demand
	CapacityTypes []string `json:"capacityTypes,omitempty"`
	// The name of a launch template to use in place of Joiner's own.
	LaunchTemplate string `json:"launchTemplate,omitempty"`
	// Tags that subnets must have; "" and "*" match any value. The default is kubernetes.io/cluster/NAME.
	SubnetSelector map[string]string `json:"subnetSelector,omitempty"`
	// As subnetSelector, for security groups.
	SecurityGroupSelector map[string]string `json:"securityGroupSelector,omitempty"`
}

// Cluster is what the nodes join.
type Cluster struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// The API server's URL.
	Endpoint string `json:"endpoint,omitempty"`
	// The API server's certificate authority, in base64.
	CABundle string `json:"caBundle,omitempty"`
}

// Status is what Joiner reports of a Provisioner.
type Status struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// The capacity of the pool's nodes, added up.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// How many nodes the pool has.
	// +optional
	Nodes int64 `json:"nodes"`
	// Joiner does not write it. It is here so that a copy from another cluster applies.
	LastScaleTime *metav1.Time `json:"lastScaleTime,omitempty"`
}
