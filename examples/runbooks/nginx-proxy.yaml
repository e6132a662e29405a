# yaml-language-server: $schema=../../docs/runbook.schema.json
#
#   surefoot apply examples/runbooks/nginx-proxy.yaml --hosts web.txt --var domain=shop.example.com
surefoot: 1
goal: Put nginx in front of a local app (Debian, Ubuntu)
vars:
  domain: app.example.com
  app_port: 8000
steps:
  - title: Install nginx
    check: test -x /usr/sbin/nginx
    actions:
      - run: sudo apt-get update
      - run: sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y nginx
        timeout: 600

  # If nginx rejects the file, the step fails and the file is restored.
  - title: Write the site
    check: sudo nginx -t
    when: always
    actions:
      - write:
          path: /etc/nginx/conf.d/${{ domain }}.conf
          sudo: true
          content: |
            server {
                listen 80;
                server_name ${{ domain }};

                location = /nginx-health {
                    return 200 "${{ domain }}\n";
                }

                location / {
                    proxy_pass http://127.0.0.1:${{ app_port }};
                    proxy_set_header Host $host;
                    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                }
            }

  - title: Reload nginx
    when: changed
    check: systemctl is-active --quiet nginx
    actions:
      - run: sudo systemctl reload-or-restart nginx

  - title: The site answers
    check: |
      curl -fsS -H "Host: $domain" http://127.0.0.1/nginx-health | grep -qxF "$domain"
