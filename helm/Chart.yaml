apiVersion: v2
name: trialyard
description: An evaluation cluster for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
