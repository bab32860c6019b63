apiVersion: v2
name: web
description: A web server with one page
version: 1.0.0
appVersion: "1.27"
