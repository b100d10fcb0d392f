apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [analysis.yaml, collector.yaml, router.yaml]
images:
  - name: shiphold
    newName: shiphold  # where you pushed the image
    newTag: 0.1.0
configMapGenerator:
  - name: shiphold
    files: [shiphold.yaml]
    # The analysis service applies an edit by itself. A new name would restart every pod.
    options: {disableNameSuffixHash: true}
