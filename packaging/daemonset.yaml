# A daemon on each node. A pod sends to it by mounting the hostPath /run/stackpipe, with
# STACKPIPE_SOCKET=/run/stackpipe/socket. Pods that run as one uid are one tenant.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stackpipe
spec:
  selector:
    matchLabels: {app: stackpipe}
  template:
    metadata:
      labels: {app: stackpipe}
    spec:
      # The recorder must see the processes of every pod.
      hostPID: true
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 70
      initContainers:
        - name: own-directories
          image: stackpipe
          imagePullPolicy: IfNotPresent
          command: [chown, "64700:64700", /run/stackpipe, /var/lib/stackpipe]
          securityContext:
            runAsUser: 0
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/stackpipe}
            - {name: profiles, mountPath: /var/lib/stackpipe}
      containers:
        - name: stackpipe
          image: stackpipe
          imagePullPolicy: IfNotPresent
          args: [serve, --socket, /run/stackpipe/socket, --out-dir, /var/lib/stackpipe, --export, otlp]
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector:4318"}
          securityContext:
            # No pod may share this uid, as the daemon's own user sees every tenant's statistics.
            runAsUser: 64700
            runAsGroup: 64700
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/stackpipe}
            - {name: profiles, mountPath: /var/lib/stackpipe}
        # Samples every process on the node. To receive only what programs send, remove this
        # container and hostPID. docs/native.md says what each capability is for.
        - name: recorder
          image: stackpipe
          imagePullPolicy: IfNotPresent
          args: [record, --all, --socket, /run/stackpipe/socket]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The default profile denies access to /proc of processes in other profiles.
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SETUID, SETGID, SYSLOG, IPC_LOCK]
          volumeMounts:
            - {name: socket, mountPath: /run/stackpipe}
      volumes:
        - name: socket
          hostPath: {path: /run/stackpipe, type: DirectoryOrCreate}
        - name: profiles
          hostPath: {path: /var/lib/stackpipe, type: DirectoryOrCreate}
