adopted:
  metadata:
    annotations:
      quietwatch.dev/external-name: r-1
      quietwatch.dev/recorded: r-1
    creationTimestamp: "2026-12-31T11:45:41Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: '{"uid":"<uid>","serial":1,"name":"r-1"}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
claimed:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-1c90237f3dcb90d2
      quietwatch.dev/external-name: r-1
      quietwatch.dev/recorded: <uid>-1c90237f3dcb90d2
    creationTimestamp: "2026-12-31T11:45:41Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: '{"uid":"<uid>","serial":1,"attempt":"<uid>-1c90237f3dcb90d2"}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: ""
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: an attempt to create the outside resource has an unknown outcome, unless
        another replica is still making it. If the resource exists, set the annotation
        quietwatch.dev/external-name to its id; it then counts as created by this
        object. If it does not, remove the annotation quietwatch.dev/create-attempt.
        The attempt is <uid>-1c90237f3dcb90d2
      observedGeneration: 1
      reason: OutcomeUnknown
      status: "False"
      type: Synced
created:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-e622f327d5639919
      quietwatch.dev/created-name: r-1
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-31T11:45:41Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: '{"uid":"<uid>","serial":2,"attempt":"<uid>-e622f327d5639919","name":"r-1","created":"r-1"}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:41Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
deleting:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-e584dad5fbb85833
      quietwatch.dev/created-name: r-1
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-31T11:45:42Z"
    deletionGracePeriodSeconds: 0
    deletionTimestamp: "2026-12-31T11:45:42Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 2
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:42Z"
      message: '{"uid":"<uid>","serial":2,"attempt":"<uid>-e584dad5fbb85833","name":"r-1","created":"r-1"}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:42Z"
      message: ""
      observedGeneration: 2
      reason: Deleting
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:42Z"
      message: 'observing the outside resource: the cloud is down'
      observedGeneration: 2
      reason: DeleteFailed
      status: "False"
      type: Synced
givenUp:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-241dcfb1bd5e56c5
      quietwatch.dev/created-name: r-1
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-31T11:45:42Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:42Z"
      message: '{"uid":"<uid>","serial":3,"attempt":"<uid>-241dcfb1bd5e56c5","name":"r-1","created":"r-1","givenUp":["<uid>-3b914eb0dae7394d"]}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:42Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:42Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
orphan:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-b69af268767b0a2e
      quietwatch.dev/created-name: r-1
      quietwatch.dev/deletion-policy: orphan
      quietwatch.dev/external-name: r-1
    creationTimestamp: "2026-12-31T11:45:43Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: '{"uid":"<uid>","serial":2,"attempt":"<uid>-b69af268767b0a2e","name":"r-1","created":"r-1","orphan":true}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
pending:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-bdb33ea008e9f1a8
      quietwatch.dev/recorded: <uid>-bdb33ea008e9f1a8
    creationTimestamp: "2026-12-31T11:45:43Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: '{"uid":"<uid>","serial":1,"attempt":"<uid>-bdb33ea008e9f1a8"}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
rejected:
  metadata:
    creationTimestamp: "2026-12-31T11:45:43Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: '{"uid":"<uid>","serial":4}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: ""
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: 'creating the outside resource: the cloud is down'
      observedGeneration: 1
      reason: CreateFailed
      status: "False"
      type: Synced
statusOnly:
  metadata:
    creationTimestamp: "2026-12-31T11:45:43Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: '{"uid":"<uid>","serial":4,"attempt":"<uid>-474bb5f03b04e3fa","name":"r-1","created":"r-1","losses":2}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: ""
      observedGeneration: 1
      reason: Available
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Synced
unknown:
  metadata:
    annotations:
      quietwatch.dev/create-attempt: <uid>-83df31a1d80ca717
      quietwatch.dev/recorded: <uid>-83df31a1d80ca717
    creationTimestamp: "2026-12-31T11:45:43Z"
    finalizers:
    - quietwatch.dev/external-resource
    generation: 1
    name: w
    uid: <uid>
  spec: {}
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: '{"uid":"<uid>","serial":1,"attempt":"<uid>-83df31a1d80ca717"}'
      reason: Recorded
      status: "True"
      type: quietwatch.dev/Recorded
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: ""
      observedGeneration: 1
      reason: Creating
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-31T11:45:43Z"
      message: an attempt to create the outside resource has an unknown outcome, unless
        another replica is still making it. If the resource exists, set the annotation
        quietwatch.dev/external-name to its id; it then counts as created by this
        object. If it does not, remove the annotation quietwatch.dev/create-attempt.
        The attempt is <uid>-83df31a1d80ca717
      observedGeneration: 1
      reason: OutcomeUnknown
      status: "False"
      type: Synced
