# A whole fleet on one machine. Run ./make-secrets first; docs/fleet.md has the steps.
name: whichop

x-fleet: &fleet
  WHICHOP_BROKER_URL: rediss://:${REDIS_PASSWORD:?run ./make-secrets}@redis:6379/0?ssl_ca_certs=/run/secrets/fleet.crt
  WHICHOP_FILES_URL: s3://whichop:${S3_SECRET:?run ./make-secrets}@whichop?endpoint=https://storage:8333
  AWS_CA_BUNDLE: /run/secrets/fleet.crt

services:
  listener:
    build: {context: .., dockerfile: infra/Dockerfile, target: whichop}
    command: [serve, --host, 0.0.0.0]
    env_file: .env
    environment:
      <<: *fleet
      WHICHOP_DATABASE_URL: postgresql://whichop:${POSTGRES_PASSWORD:?run ./make-secrets}@postgres/whichop
      WHICHOP_GITHUB_PRIVATE_KEY_FILE: /run/secrets/app.pem
    secrets: [fleet.crt, app.pem]
    ports: ["127.0.0.1:8000:8000"]
    networks: [default, database]
    volumes: ["listener:/var/lib/whichop"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      storage: {condition: service_healthy}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 1m
    restart: unless-stopped
    stop_grace_period: 30s

  cpu: &runner
    build: {context: .., dockerfile: infra/Dockerfile, target: whichop}
    command: [worker, --pool, cpu, --concurrency, "2"]
    environment: *fleet
    secrets: [fleet.crt]
    volumes: ["cache:/var/cache/whichop"]
    cap_drop: [ALL]
    # Bubblewrap makes a user namespace, mounts in it, and needs a /proc with nothing masked.
    # Docker's defaults forbid each of these. It needs no capability, and never `privileged`.
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
      - no-new-privileges:true
    depends_on:
      redis: {condition: service_healthy}
      storage: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s

  browser:
    <<: *runner
    build: {context: .., dockerfile: infra/Dockerfile, target: browser}
    command: [worker, --pool, browser]

  gpu:
    <<: *runner
    profiles: [gpu]
    build: {context: .., dockerfile: infra/Dockerfile, target: gpu}
    command: [worker, --pool, linux-gpu]
    # NVIDIA's toolkit mounts over part of /proc, and Linux lets bubblewrap mount a new one only where
    # some /proc is whole. This one shows just the worker's own user, and no sandbox sees it.
    volumes:
      - cache:/var/cache/whichop
      - {type: volume, source: whole-proc, target: /run/whole-proc, volume: {nocopy: true}}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu, compute, graphics, utility]}]

  redis:
    image: redis:7.2
    command: [redis-server, /run/secrets/redis.conf]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-secrets}
    secrets: [redis.conf, fleet.crt, fleet.key]
    ports: ["${FLEET_ADDRESS:-127.0.0.1}:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli --tls --cacert /run/secrets/fleet.crt ping | grep PONG
      interval: 5s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: whichop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-secrets}
    networks: [database]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U whichop
      interval: 5s
    restart: unless-stopped

  storage:
    image: chrislusf/seaweedfs:4.18
    # SeaweedFS's other parts ask for no key, so only S3 listens beyond loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -s3.config=/run/secrets/s3.json
      - -s3.cert.file=/run/secrets/fleet.crt
      - -s3.key.file=/run/secrets/fleet.key
    # S3's gRPC port, 18333, listens there too. With these it takes only a client that has the fleet's key.
    environment:
      WEED_GRPC_CA: /run/secrets/fleet.crt
      WEED_GRPC_S3_CERT: /run/secrets/fleet.crt
      WEED_GRPC_S3_KEY: /run/secrets/fleet.key
    secrets: [s3.json, fleet.crt, fleet.key]
    ports: ["${FLEET_ADDRESS:-127.0.0.1}:8333:8333"]
    volumes: ["storage:/data"]
    healthcheck:
      # It also makes the bucket, the first time.
      test: >-
        echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -w whichop
        || { echo s3.bucket.create -name whichop | weed shell -master=127.0.0.1:9333; false; }
      interval: 10s
      start_period: 1m
    restart: unless-stopped

networks:
  database: {internal: true}

secrets:
  app.pem: {file: secrets/app.pem}
  fleet.crt: {file: secrets/fleet.crt}
  fleet.key: {file: secrets/fleet.key}
  redis.conf: {file: secrets/redis.conf}
  s3.json: {file: secrets/s3.json}

volumes:
  cache:
  listener:
  postgres:
  redis:
  storage:
  whole-proc:
    driver_opts: {type: proc, device: proc, o: "nosuid,nodev,noexec,hidepid=2"}
