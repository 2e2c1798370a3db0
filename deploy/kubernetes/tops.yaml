# Two tops. Each pod keeps its name, and its key in its volume.
apiVersion: v1
kind: ConfigMap
metadata: {name: top, namespace: mangrove}
data:
  master: |
    order_masters: True
    relay_scopes:
      eu-relay-0: ['eu-*']
      eu-relay-1: ['eu-*']
      us-relay-0: ['us-*']
      us-relay-1: ['us-*']
---
apiVersion: v1
kind: Service
metadata: {name: top, namespace: mangrove}
spec:
  clusterIP: None
  selector: {app: top}
  ports:
    - {name: link, port: 4505}
    - {name: enrolment, port: 4506}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: top, namespace: mangrove}
spec:
  serviceName: top
  replicas: 2
  selector:
    matchLabels: {app: top}
  template:
    metadata:
      labels: {app: top}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 450, fsGroupChangePolicy: OnRootMismatch}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: top}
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
            - {name: states, mountPath: /srv/salt}
            - {name: pillar, mountPath: /srv/pillar}
      volumes:
        - {name: config, configMap: {name: top}}
        - {name: states, configMap: {name: states, optional: true}}
        - {name: pillar, secret: {secretName: pillar, optional: true}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
