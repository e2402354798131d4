apiVersion: v1
kind: ServiceAccount
metadata:
  name: millrace
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: millrace
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch, create, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create, patch, delete]
  - apiGroups: ['']
    resources: [events]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: millrace
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: millrace
subjects:
  - kind: ServiceAccount
    name: millrace
