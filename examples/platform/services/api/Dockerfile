# A placeholder for the service's own build. It serves HTTP on port 8080.
FROM nginxinc/nginx-unprivileged:1.27
