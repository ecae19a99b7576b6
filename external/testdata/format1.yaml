created:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-e9ab8f34fd588a53
      quietwatch.dev/created-name: r-1
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
orphan:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-e9ab8f34fd588a53
      quietwatch.dev/created-name: r-1
      quietwatch.dev/deletion-policy: orphan
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
deleting:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-e9ab8f34fd588a53
      quietwatch.dev/created-name: r-1
      quietwatch.dev/deletion-policy: delete
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-26T08:58:10Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 2
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 2
      reason: Deleting
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: 'observing the outside resource: the cloud is down'
      observedGeneration: 2
      reason: DeleteFailed
      status: "False"
      type: Synced
adopted:
  metadata:
    annotations:
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:10Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
pending:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-80f11f15f857546a
    creationTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status: {}
unknown:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-80f11f15f857546a
    creationTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:11Z"
      message: ""
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:11Z"
      message: an attempt to create the outside resource has an unknown outcome, unless
        another replica is still making it. If the resource exists, set the annotation
        quietwatch.dev/external-name to its id; it then counts as created by this
        object. If it does not, remove the annotation quietwatch.dev/create-attempt
      observedGeneration: 1
      reason: OutcomeUnknown
      status: "False"
      type: Synced
claimed:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-80f11f15f857546a
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-26T08:58:10Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:11Z"
      message: ""
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:11Z"
      message: an attempt to create the outside resource has an unknown outcome, unless
        another replica is still making it. If the resource exists, set the annotation
        quietwatch.dev/external-name to its id; it then counts as created by this
        object. If it does not, remove the annotation quietwatch.dev/create-attempt
      observedGeneration: 1
      reason: OutcomeUnknown
      status: "False"
      type: Synced
rejected:
  metadata:
    creationTimestamp: "2026-12-26T08:58:11Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-26T08:58:11Z"
      message: ""
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-26T08:58:11Z"
      message: 'creating the outside resource: the cloud is down'
      observedGeneration: 1
      reason: CreateFailed
      status: "False"
      type: Synced
