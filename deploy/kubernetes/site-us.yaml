# A site: a pair of relays, and an agent to try them with.
apiVersion: v1
kind: ConfigMap
metadata: {name: us-relay, namespace: mangrove}
data:
  master: |
    syndic_master: [top-0.top, top-1.top]
---
apiVersion: v1
kind: Service
metadata: {name: us-relay, namespace: mangrove}
spec:
  clusterIP: None
  selector: {app: us-relay}
  ports:
    - {name: link, port: 4505}
    - {name: enrolment, port: 4506}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: us-relay, namespace: mangrove}
spec:
  serviceName: us-relay
  replicas: 2
  selector:
    matchLabels: {app: us-relay}
  template:
    metadata:
      labels: {app: us-relay}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 450, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: us-relay}
      containers:
        - name: master
          image: mangrove
          imagePullPolicy: IfNotPresent
          command: [mangrove, master]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          readinessProbe:
            tcpSocket: {port: 4506}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mangrove}
            - {name: config, mountPath: /etc/salt/master, subPath: master}
      volumes:
        - {name: config, configMap: {name: us-relay}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: us-web, namespace: mangrove}
data:
  minion: |
    master: [us-relay-0.us-relay, us-relay-1.us-relay]
    grains:
      site: us
---
apiVersion: v1
kind: Service
metadata: {name: us-web, namespace: mangrove}
spec:
  clusterIP: None
  selector: {app: us-web}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: us-web, namespace: mangrove}
spec:
  serviceName: us-web
  replicas: 1
  selector:
    matchLabels: {app: us-web}
  template:
    metadata:
      labels: {app: us-web}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsUser: 0}
      containers:
        - name: minion
          image: mangrove
          imagePullPolicy: IfNotPresent
          command: [mangrove, minion]
          volumeMounts:
            - {name: data, mountPath: /var/lib/mangrove}
            - {name: config, mountPath: /etc/salt/minion, subPath: minion}
      volumes:
        - {name: config, configMap: {name: us-web}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
