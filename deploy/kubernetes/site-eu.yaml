# A site: a pair of relays, and an agent to try them with.
apiVersion: v1
kind: ConfigMap
metadata: {name: eu-relay, namespace: mangrove}
data:
  master: |
    syndic_master: [top-0.top, top-1.top]
---
apiVersion: v1
kind: Service
metadata: {name: eu-relay, namespace: mangrove}
spec:
  clusterIP: None
  selector: {app: eu-relay}
  ports:
    - {name: link, port: 4505}
    - {name: enrolment, port: 4506}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: eu-relay, namespace: mangrove}
spec:
  serviceName: eu-relay
  replicas: 2
  selector:
    matchLabels: {app: eu-relay}
  template:
    metadata:
      labels: {app: eu-relay}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 450, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: eu-relay}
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
        - {name: config, configMap: {name: eu-relay}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: eu-web, namespace: mangrove}
data:
  minion: |
    master: [eu-relay-0.eu-relay, eu-relay-1.eu-relay]
    grains:
      site: eu
---
apiVersion: v1
kind: Service
metadata: {name: eu-web, namespace: mangrove}
spec:
  clusterIP: None
  selector: {app: eu-web}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: eu-web, namespace: mangrove}
spec:
  serviceName: eu-web
  replicas: 1
  selector:
    matchLabels: {app: eu-web}
  template:
    metadata:
      labels: {app: eu-web}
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
        - {name: config, configMap: {name: eu-web}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
