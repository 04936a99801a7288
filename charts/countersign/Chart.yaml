apiVersion: v2
name: countersign
description: Lets an AI agent find out what is wrong and propose a fix. Nothing changes until a person signs.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [troubleshooting, approval, audit, agents]
annotations:
  artifacthub.io/license: Apache-2.0
