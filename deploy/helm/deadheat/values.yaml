# With no values this is a trial on the embedded store. docs/kubernetes.md explains the chart.

image:
  # Build it from deploy/Dockerfile, and push it where your nodes can pull it.
  repository: deadheat
  # The chart's appVersion by default. A digest takes the tag's place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Every object's name begins with this. By default it is made from the release's name.
fullnameOverride: ""

token:
  # A Secret of your own, as { name, key }. Without one the chart generates a token, and keeps it from then on.
  # Tools that only render the chart, as Argo CD does, can't keep it, and need this.
  # Its key `extra-token`, if it has one, is accepted too. That is how the token is changed: see docs/kubernetes.md.
  secret: {}

# TLS on every port, with `secret` or `issuer`. Pods take a renewed certificate without a restart. See docs/tls.md.
tls:
  # A Secret with tls.crt, tls.key and ca.crt. The certificate is for *.NAMESPACE.svc, or for each Service's name there.
  secret: ""
  # cert-manager's issuer, as { name, kind }. The chart asks it for a certificate with all the names.
  issuer: {}
  # More names for that certificate, such as a load balancer's.
  extraNames: []
  # A ConfigMap with the CAs to trust, as { name, key }, in place of the Secret's ca.crt. A change of CA needs it.
  ca: {}
  # The cluster's own token then counts only with a certificate from the CA, so use a CA that signs nothing else.
  mutual: false

# The `id` from /v1/cluster. With it, the root refuses any other store even when no twin is up to compare with.
clusterId: ""

# Each backend gets queue-services and state-services of its own. `default` also holds the catalog.
#   default:
#     secret: { name: streams-db, key: url }          # holds postgres://user:password@host/database
#   fast:
#     url: etcd://etcd-0:2379,etcd-1:2379,etcd-2:2379 # only a URL without a password
#     replicas: 3                                     # of each of the two services
#   private:
#     tlsSecret: etcd-client                          # its files are in /tls/store, for the URL to name
#     url: etcds://etcd:2379?cacert=/tls/store/ca.crt&cert=/tls/store/tls.crt&key=/tls/store/tls.key
# One with neither `secret` nor `url` is an embedded store on a volume, whose services have no twins.
backends:
  default: {}

# The volumes of embedded stores. They outlive the release, and these can't change once they exist.
persistence:
  size: 10Gi
  # The cluster's default class if empty. It must be a block device's, and not NFS.
  storageClass: ""

# The databases that sinks write to, by the names that jobs use.
#   default:
#     secret: { name: app-db, key: url }
#     tlsSecret: app-db-ca                            # its files are in /tls/databases/default
databases: {}

# Deployed after each install, upgrade and rollback, in the order of these names.
#   count:
#     source: ...              # --set-file modules.count.source=job.ts
#     files: { util.ts: ... }  # files that it imports
#   orders:
#     path: /app/orders.ts     # a file in your image, where its packages are too
modules: {}
# An upgrade that no longer has one of the modules' exports fails, unless it is named in one of these.
# Old name to new. It keeps its state and positions.
renamed: {}
# Undeployed, keeping its state and positions.
dropped: []

hooks:
  # How long a deployment or `helm test` waits for this revision's pods. Keep Helm's --timeout 100 seconds above it.
  waitSeconds: 200
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

# Each service also takes `env`, `nodeSelector`, `tolerations` and `affinity`. Its `env` is added to the one below, and
# the others replace those below. None has a CPU limit, since a throttled process is a stalled one.
queueService:
  # For each backend that is not embedded.
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }
stateService:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }
handlerRunner:
  replicas: 2
  # For services' `placement: { where }`.
  labels: {}
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
dbSink:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
gateway:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

# For every container, in Kubernetes' form. Modules are read by gateways and hooks as well as run by runners and sinks.
env: []
envFrom: []
volumes: []
volumeMounts: []
# The services' NODE_OPTIONS, as `deadheat up` has them: short collections, and one thread to compile beside the work.
nodeOptions: --max-semi-space-size=4 --v8-pool-size=1
logLevel: info
tracing:
  # OTLP over HTTP, such as http://collector:4318
  otlpEndpoint: ""

# Use "::" where pods have IPv6 addresses.
listenAddress: 0.0.0.0
# The least time that a new pod has to be dialled and warm up, before an upgrade or a drain may take its twin.
warmUpSeconds: 20
terminationGracePeriodSeconds: 30

# How strictly a service's replicas are kept apart: DoNotSchedule or ScheduleAnyway.
spread:
  nodes: DoNotSchedule
  # DoNotSchedule needs a zone on every node, and leaves a lost zone's pods waiting for it.
  zones: ScheduleAnyway
# Lets a drain take only one of a service's replicas at a time.
disruptionBudget:
  enabled: true
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
serviceAccount:
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: { drop: [ALL] }

# The gateways' one address: HTTP on 7420 and gRPC on 7421.
service:
  type: ClusterIP
  annotations: {}

# The HTTP API and the console.
ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate. Requests carry the token, so the chart wants this or `insecure`.
  tlsSecret: ""
  # Allows an Ingress without a `tlsSecret`, for where TLS is set up in another way.
  insecure: false
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  # A Secret with a token that only reads, as { name, key }. Without one, Prometheus is given the cluster's own.
  token: {}
  labels: {}

networkPolicy:
  enabled: true
  # Who may call the gateways and each replica, besides the release's own pods. By default, its namespace.
  clients:
    - podSelector: {}
  # Who else may call the gateways. If this is empty, an Ingress, a ServiceMonitor or a Service that is not a ClusterIP
  # opens the port that it needs to all.
  gatewayClients: []
  # With any rules here, pods can reach only these, each other and DNS. List the stores and databases.
  egress: []
