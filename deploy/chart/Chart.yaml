apiVersion: v2
name: joiner
description: A node autoscaler for Kubernetes on AWS
type: application
version: 0.1.0
