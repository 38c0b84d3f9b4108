apiVersion: v2
name: gapwatch
description: Watches a model in production for drift, and for unfair gaps between groups.
type: application
version: 0.1.0
appVersion: "0.1.0"
