name: kubernetes
types:
  - groups: [""]
    kinds: [Secret]
    traits: [Credentials]
