/* Dispatches a shader twice that samples a texture. Usage: vulkan_scene SHADER.spv [VARIANT], where
 * the variant is shader, texture, sampler or barrier. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define CHECK(call) ((call) < VK_SUCCESS ? exit(1) : (void)0)
#define INFO(type, tag, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})

static const char *variant = "";
static VkDevice device;

static int is_variant(const char *name)
{
    return strcmp(variant, name) == 0;
}

static void create_device(void)
{
    VkInstance instance;
    VkPhysicalDevice gpu;
    uint32_t gpu_count = 1;
    CHECK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO), NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &gpu_count, &gpu));
    if (gpu_count == 0)
        exit(1);
    const VkDeviceQueueCreateInfo *queue = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                                .queueCount = 1, .pQueuePriorities = &(float){1});
    CHECK(vkCreateDevice(gpu,
                         INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                              .pQueueCreateInfos = queue),
                         NULL, &device));
}

static VkImageView create_image(uint32_t width, VkImageUsageFlags usage)
{
    const VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    VkImage image;
    VkDeviceMemory memory;
    VkImageView view;
    CHECK(vkCreateImage(device,
                        INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
                             .format = format, .extent = {width, 32, 1}, .mipLevels = 1,
                             .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT, .usage = usage),
                        NULL, &image));
    CHECK(vkAllocateMemory(
        device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = 1 << 20), NULL,
        &memory));
    CHECK(vkBindImageMemory(device, image, memory, 0));
    CHECK(vkCreateImageView(device,
                            INFO(VkImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = image,
                                 .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = format,
                                 .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}),
                            NULL, &view));
    return view;
}

static VkDescriptorSet create_descriptor_set(VkDescriptorSetLayout *layout)
{
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1},
                                          {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1}};
    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, sizes[0].type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, sizes[1].type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
    VkDescriptorPool pool;
    VkDescriptorSet set;
    VkSampler sampler;
    CHECK(vkCreateDescriptorSetLayout(device,
                                      INFO(VkDescriptorSetLayoutCreateInfo,
                                           DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 2,
                                           .pBindings = bindings),
                                      NULL, layout));
    CHECK(vkCreateDescriptorPool(device,
                                 INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = sizes),
                                 NULL, &pool));
    CHECK(vkAllocateDescriptorSets(device,
                                   INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = pool, .descriptorSetCount = 1,
                                        .pSetLayouts = layout),
                                   &set));
    CHECK(vkCreateSampler(device,
                          INFO(VkSamplerCreateInfo, SAMPLER_CREATE_INFO,
                               .addressModeU = is_variant("sampler")
                                                   ? VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE
                                                   : VK_SAMPLER_ADDRESS_MODE_REPEAT),
                          NULL, &sampler));
    const VkDescriptorImageInfo images[] = {
        {sampler, create_image(is_variant("texture") ? 16 : 32, VK_IMAGE_USAGE_SAMPLED_BIT),
         VK_IMAGE_LAYOUT_GENERAL},
        {VK_NULL_HANDLE, create_image(32, VK_IMAGE_USAGE_STORAGE_BIT), VK_IMAGE_LAYOUT_GENERAL}};
    for (uint32_t i = 0; i < 2; i++)
        vkUpdateDescriptorSets(device, 1,
                               INFO(VkWriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set,
                                    .dstBinding = i, .descriptorCount = 1,
                                    .descriptorType = sizes[i].type, .pImageInfo = &images[i]),
                               0, NULL);
    return set;
}

static VkPipeline create_pipeline(const char *shader_path, VkPipelineLayout layout)
{
    static uint32_t code[4096];
    FILE *file = fopen(shader_path, "rb");
    if (!file)
        exit(1);
    const size_t code_size = fread(code, 1, sizeof code, file);
    fclose(file);
    const float factor = is_variant("shader") ? 0.7F : 0.3F;
    const VkSpecializationInfo constants = {1, &(VkSpecializationMapEntry){0, 0, sizeof factor},
                                            sizeof factor, &factor};
    VkPipelineShaderStageCreateInfo stage = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .pName = "main",
        .pSpecializationInfo = &constants};
    VkPipeline pipeline;
    CHECK(vkCreateShaderModule(device,
                               INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO,
                                    .codeSize = code_size, .pCode = code),
                               NULL, &stage.module));
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1,
                                   INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = stage, .layout = layout),
                                   NULL, &pipeline));
    return pipeline;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    variant = argc > 2 ? argv[2] : "";
    create_device();
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;
    VkDescriptorSet set = create_descriptor_set(&set_layout);
    CHECK(vkCreatePipelineLayout(device,
                                 INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
                                      .setLayoutCount = 1, .pSetLayouts = &set_layout),
                                 NULL, &layout));
    CHECK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL,
                              &pool));
    CHECK(vkAllocateCommandBuffers(device,
                                   INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = pool, .commandBufferCount = 1),
                                   &commands));
    CHECK(
        vkBeginCommandBuffer(commands, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, create_pipeline(argv[1], layout));
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vkCmdDispatch(commands, 4, 4, 1);
    if (is_variant("barrier"))
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                             VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1,
                             INFO(VkMemoryBarrier, MEMORY_BARRIER,
                                  .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                  .dstAccessMask = VK_ACCESS_SHADER_READ_BIT),
                             0, NULL, 0, NULL);
    vkCmdDispatch(commands, 2, 2, 1);
    CHECK(vkEndCommandBuffer(commands));
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkQueueSubmit(
        queue, 1,
        INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands),
        VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    return 0;
}
