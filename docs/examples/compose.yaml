# Two replicas behind nginx, at http://127.0.0.1:8000. From the repository's root:
#   ISTHMUS_API_KEY=... docker compose -f docs/examples/compose.yaml up --build
name: isthmus

services:
  isthmus:
    build: ../..
    environment:
      ISTHMUS_API_KEY: ${ISTHMUS_API_KEY:?set it to the token that clients will send}
    deploy:
      replicas: 2
      resources:
        limits:
          cpus: "2"
          memory: 4g # enough for the default limits; see docs/deployment.md
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 2m # time to finish the queue
    restart: unless-stopped

  proxy:
    image: nginx:stable-alpine
    ports: ["127.0.0.1:8000:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      isthmus:
        condition: service_healthy
        restart: true # nginx looks the replicas up only when it starts
    stop_grace_period: 2m
    restart: unless-stopped
