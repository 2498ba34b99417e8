name: filesystem
servers: [secure-filesystem-server]
tools: []
