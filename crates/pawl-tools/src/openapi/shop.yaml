# A document for the tests, with the ways in which real ones are written.
openapi: 3.0.3
info: { title: Shop, version: 1.0 }
servers:
  - url: "{origin}/v1/"
    variables:
      origin: { default: "http://shop.invalid" }
paths:
  /orders:
    get:
      operationId: orders/list
      summary: List orders.
      parameters:
        - &list { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { <<: *list, name: ids, explode: false }
        - { <<: *list, name: states, style: pipeDelimited }
        - { name: range, in: query, style: deepObject, schema: { type: object } }
        - { name: more, in: query, schema: { type: object } }
        - { name: where, in: query, content: { application/json: { schema: { type: object } } } }
        - { name: country, in: query, schema: { type: string, enum: [no, 2024-01-01] } }
        - { name: key, in: query, required: true, schema: { type: string } }
        - { name: session, in: cookie, schema: { type: string } }
        - { name: X-Tenant, in: header, required: true, schema: { type: string } }
        - { name: Authorization, in: header, schema: { type: string } }
      responses:
        200: { description: The orders. }
  /orders/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    put:
      operationId: replace
      parameters:
        - { name: id, in: header, schema: { type: string } }
        - { name: Idempotency-Key, in: header, required: true, schema: { type: string } }
      requestBody:
        $ref: "#/components/requestBodies/order"
    delete: {}
    post:
      operationId: note
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { type: object }
            encoding:
              expand: { style: deepObject, explode: true }
              meta: { contentType: application/json }
  /broken/{id}:
    get: { operationId: unlisted }
    put:
      operationId: upload
      requestBody: { content: { multipart/form-data: {} } }
    post:
      operationId: remote
      parameters: [{ $ref: "other.yaml#/id" }]
    patch:
      operationId: circular
      parameters: [{ $ref: "#/components/parameters/circle" }]
    delete:
      operationId: matrix
      parameters: [{ name: id, in: path, style: matrix }]
components:
  parameters:
    id: { name: id, in: path, description: The order's id., schema: { type: string } }
    circle: { $ref: "#/components/parameters/circle" }
  requestBodies:
    order:
      required: true
      content:
        application/xml: {}
        application/json:
          schema: { $ref: "#/components/schemas/Order" }
  schemas:
    Order:
      allOf:
        - $ref: "#/components/schemas/Thing"
        - properties:
            amount: { type: integer, minimum: 0, exclusiveMinimum: true, maximum: 90071992547409931234567 }
            example: { type: string, nullable: true, example: a }
            parts: { type: array, items: { $ref: "#/components/schemas/Order" } }
          required: [amount]
    Thing:
      type: object
      required: [id]
      properties:
        id: { type: string, readOnly: true }
