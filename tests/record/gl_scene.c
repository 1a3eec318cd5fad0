/* Draws twice with OpenGL ES and no window. The argument selects a variant: shader, texture,
 * sampler, barrier or indices. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <string.h>

static const char *variant = "";

static int is_variant(const char *name)
{
    return strcmp(variant, name) == 0;
}

static EGLBoolean create_context(EGLDisplay display)
{
    const EGLint attributes[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                                 EGL_OPENGL_ES3_BIT, EGL_NONE};
    const EGLint size[] = {EGL_WIDTH, 64, EGL_HEIGHT, 64, EGL_NONE};
    const EGLint version[] = {EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    EGLConfig config;
    EGLint config_count = 0;
    if (!eglInitialize(display, NULL, NULL) ||
        !eglChooseConfig(display, attributes, &config, 1, &config_count) || config_count == 0)
        return EGL_FALSE;
    EGLSurface surface = eglCreatePbufferSurface(display, config, size);
    return eglMakeCurrent(display, surface, surface,
                          eglCreateContext(display, config, EGL_NO_CONTEXT, version));
}

static void attach_shader(GLuint program, GLenum stage, const char *source)
{
    GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

static void bind_buffer(GLenum target, const void *bytes, GLsizeiptr size)
{
    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBuffer(target, buffer);
    glBufferData(target, size, bytes, GL_STATIC_DRAW);
}

#define FRAGMENT_SHADER(factor)                                        \
    "precision highp float; uniform sampler2D image; varying vec2 uv;" \
    "void main() { gl_FragColor = texture2D(image, uv) * " factor "; }"

int main(int argc, char **argv)
{
    static char texels[32 * 32 * 4];
    variant = argc > 1 ? argv[1] : "";
    if (!create_context(eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL)))
        return 1;
    GLuint program = glCreateProgram();
    attach_shader(program, GL_VERTEX_SHADER,
                  "attribute vec4 position; varying vec2 uv;"
                  "void main() { gl_Position = position; uv = position.xy; }");
    attach_shader(program, GL_FRAGMENT_SHADER,
                  is_variant("shader") ? FRAGMENT_SHADER("0.7") : FRAGMENT_SHADER("0.3"));
    glLinkProgram(program);
    glUseProgram(program);

    const GLsizei width = is_variant("texture") ? 16 : 32;
    memset(texels, 'T', sizeof texels);
    glBindTexture(GL_TEXTURE_2D, 1);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, width, 32, 0, GL_RGBA, GL_UNSIGNED_BYTE, texels);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S,
                    is_variant("sampler") ? GL_CLAMP_TO_EDGE : GL_REPEAT);

    /* The tests search the recording for 0.123 and for the texels. */
    const float vertices[] = {-1, -1, 1, -1, -1, 1, 0.123F, 1};
    const GLushort indices[] = {1, 2, is_variant("indices") ? 0 : 3};
    bind_buffer(GL_ARRAY_BUFFER, vertices, sizeof vertices);
    bind_buffer(GL_ELEMENT_ARRAY_BUFFER, indices, sizeof indices);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);

    glDrawArrays(GL_TRIANGLES, 0, 3);
    if (is_variant("barrier"))
        glMemoryBarrier(GL_ALL_BARRIER_BITS);
    glDrawElements(GL_TRIANGLES, 3, GL_UNSIGNED_SHORT, NULL);
    glFinish();
    return glGetError() != GL_NO_ERROR;
}
